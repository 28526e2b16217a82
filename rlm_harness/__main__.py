from rlm_harness.cli.main import main

main()
