"""What `analyze` computes and shows: section III of the SPMF-MNAR paper, on either back end."""
