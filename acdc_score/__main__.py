from acdc_score.cli.main import main

main()
