from cl_core.cli import main

main()
