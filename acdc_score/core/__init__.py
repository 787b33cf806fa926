"""Pure functions on names, arrays and tables. They open no file and print nothing."""
