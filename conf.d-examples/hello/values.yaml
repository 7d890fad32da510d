shop:
  name: Corner Shop
  database:
    host: db.example.com
    port: 5432
  workers:
    - 10.0.0.11:8080
    - 10.0.0.12:8080
