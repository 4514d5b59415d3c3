# SYNTHETIC: generated prices with the schema of the travertine paper's private data.
name: stone_mines
builtin: stone_mines
target: price
series: mine
covariates: [exchange_rate, diesel_price, inflation, order_volume]
static:
  quality: [low, medium, high, premium]
  brand: [C, B, A]
  cooperation_years: numeric
