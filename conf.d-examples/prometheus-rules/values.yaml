jobs:
  api:
    team: shop
    grace: 1m
  mail:
    team: office
