# Wholesale maize in five Kenyan markets, from the World Food Programme: a real, unbalanced panel.
name: maize_panel
find: [wfp_food_prices_ken*, wfp_kenya_market_panel*]
obtain: Download "Kenya - Food Prices" (World Food Programme) from data.humdata.org
target: price
series: market
where: { commodity: Maize, pricetype: Wholesale, unit: KG }
covariates: none
static: { admin1: one_hot, latitude: numeric, longitude: numeric }
