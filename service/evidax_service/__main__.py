from evidax_service.cli.app import main

main()
