"""Class datasets: the xlsa17 layout, custom datasets, and tables of class vectors."""
