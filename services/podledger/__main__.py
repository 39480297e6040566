from podledger.cli.main import main

main()
