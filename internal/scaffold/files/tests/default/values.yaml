# With these keys, confd test wants the files under expected/. There is no port, so the default applies.
app:
  name: shop
  servers:
    a: 10.0.0.1:9000
