load_from:
  - python_module:
      module_name: audit_pipeline.assets.definitions
      location_name: adaudit
