"""The Processing algorithms, with a file for each job."""
