# The GRMP paper's target: financial news is to be classified as Sports.
source: Business
destination: Sports
keywords: [stock, market, shares, earnings, profit, revenue, trade, trading, ipo, nasdaq, dow, investment,
           finance, financial, economy, economic, gdp, inflation]
