from regretd.cli.main import main

main()
