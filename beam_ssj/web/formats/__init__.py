"""The files of crawls, and of counts made from them."""
