from audit_pipeline.cli.main import main

main()
