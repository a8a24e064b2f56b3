"""Model-written phrases from which synthetic ads are put together."""

PLACES = ("Exampleton", "Sampleford", "Mockbury", "Placeholder Bay", "Testerdam", "Nowhere Falls")

TRADES = {
    "housing": ("Lettings", "Homes", "Estates"),
    "employment": ("Logistics", "Care Group", "Staffing"),
    "credit": ("Lending", "Finance", "Mutual"),
    "political": ("Citizens' Party", "Voters' League", "Action Committee"),
    "other": ("Market", "Studio", "Outfitters"),
}

OFFERS = {
    "housing": (
        "Two-bedroom apartment for rent in {place}, with a balcony and parking.",
        "Just listed: a three-bedroom house for sale in {place}, with a large garden.",
        "New apartments for sale in {place}. Visit the show home this weekend.",
        "Furnished studios to rent near {place} station, available now.",
    ),
    "employment": (
        "We are hiring truck drivers in {place}. Full time, paid weekly, home every night.",
        "Registered nurses wanted at our {place} clinic. Flexible shifts and full benefits.",
        "Now hiring line cooks for our {place} kitchen, full time or part time.",
        "Vacancy in {place}: software developer, permanent contract, hybrid working.",
    ),
    "credit": (
        "Personal loans for {place} residents, with a fixed APR and no early repayment fee.",
        "Refinance your mortgage with a {place} lender and lower your monthly payment.",
        "The {place} credit card: no annual fee, and 0% APR on balance transfers.",
        "Car insurance for {place} drivers. Compare cover and lower your premium.",
    ),
    "political": (
        "Vote for change in the {place} council election. Our candidates will fight for you.",
        "Sign the petition: tell the mayor of {place} to protect our public schools.",
        "Rents in {place} are out of control. We demand that the government act now.",
    ),
    "other": (
        "Fresh pizza delivered across {place} in thirty minutes. Order tonight and get a free dessert.",
        "The summer sale has reached {place}: dresses, shoes and bags, with free shipping.",
        "Live music returns to {place} this Saturday. Tickets are on sale now.",
    ),
}

CLOSINGS = {
    "housing": ("Book a viewing.", "Schedule a tour today.", "See the floor plans."),
    "employment": ("Apply now.", "Join our team: send your CV.", "Apply today and start next month."),
    "credit": ("Check your rate.", "Get a quote in minutes.", "Subject to approval."),
    "political": ("Add your name.", "Make your voice heard.", "Join the campaign."),
    "other": ("Shop now.", "Do not miss it.", "Find out more on our website."),
}
