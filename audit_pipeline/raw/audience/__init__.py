"""Who an ad reached. Each format lays its figures out as `groups`, and `cells` reads them."""
