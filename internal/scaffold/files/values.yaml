# Keys for -backend file. These are /app/name, /app/port, /app/servers/a and /app/servers/b.
app:
  name: shop
  port: 8000
  servers:
    a: 10.0.0.1:9000
    b: 10.0.0.2:9000
