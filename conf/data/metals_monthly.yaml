# The ten metals of the World Bank's Pink Sheet, as a panel.
name: metals_monthly
find: [CMO-Historical-Data-Monthly*.xlsx, wb_pinksheet_monthly*.xlsx]
download: pink_sheet
sheet: Monthly Prices
target:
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
covariates: none
since: 1991-01
with: [currencies]
