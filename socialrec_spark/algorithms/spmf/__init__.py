"""SPMF-MNAR (Chen et al., ICDM 2018). Equation numbers are the paper's."""
