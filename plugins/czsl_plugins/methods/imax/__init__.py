"""IMAX (Jiang et al., TPAMI 2025). Equation and table numbers are the paper's."""
