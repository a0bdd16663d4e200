"""From Results to tables, comparisons, plots, pages and leaderboards."""
