"""Active members, leads, cohorts and rates: stored for Home, the Retention page and the Monday email."""
