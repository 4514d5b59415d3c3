# The data of Abu Doush et al. (2024), from public sources: iron ore and 74 candidate predictors.
name: iron_ore_monthly
unit: USD/dmtu
find: [CMO-Historical-Data-Monthly*.xlsx, wb_pinksheet_monthly*.xlsx]
download: pink_sheet
sheet: Monthly Prices
target: Iron ore, cfr spot
covariates: all
since: 1991-01
until: 2020-12
# The BLS publishes a month's producer prices in the middle of the next.
# The exchange rates default to the Federal Reserve's weekly release.
with:
  - { name: Copper scrap, find: ["*WPU102301*"], download: "fred:WPU102301", lag: 18d }
  - { name: Steel scrap, find: ["*WPU1012[!0-9]*"], download: "fred:WPU1012", lag: 18d }
  - { name: USD/CAD, find: ["*DEXCAUS*"], download: "fred:DEXCAUS" }
  - { name: USD/CNY, find: ["*DEXCHUS*"], download: "fred:DEXCHUS" }
# The paper's USD/XAG is the inverse of the silver price, so the yuan is the second currency here.
covariate_categories:
  metal ores:
    - Aluminum
    - Iron ore, cfr spot
    - Copper
    - Lead
    - Tin
    - Nickel
    - Zinc
    - Gold
    - Platinum
    - Silver
  scrap: [Copper scrap, Steel scrap]
  oil: ["Crude oil, average", "Crude oil, Brent", "Crude oil, Dubai", "Crude oil, WTI"]
  currencies: [USD/CAD, USD/CNY]
