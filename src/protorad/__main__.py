from protorad.cli import main

main()
