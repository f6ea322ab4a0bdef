from systemorph.cli.main import main

main()
