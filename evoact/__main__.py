from evoact.cli import main

main()
