"""MinHash LSH (Broder, 1997; Indyk and Motwani, 1998): signatures, bands and their recall."""
