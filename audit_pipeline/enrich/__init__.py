"""The enrich stage: what each ad offers, and when it ran."""
