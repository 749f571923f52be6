rules:
  imports:
    unresolved-reference:
      level: error
      # regate supplies these as data, or a bundle does as custom rules.
      except-paths:
        - data.catalog
        - data.catalog.*
        - data.companies
        - data.instance
        - data.instance.**
        - data.regate.custom.*
  # Every custom rule is in the one package regate.custom, whatever its folder.
  idiomatic:
    directory-package-mismatch:
      level: error
      exclude-test-suffix: true
      ignore:
        files: ["examples/**"]
  # A test's helpers set up input and data, which is what these two rules look for.
  performance:
    with-outside-test-context:
      level: error
      ignore:
        files: ["*_test.rego"]
  style:
    external-reference:
      level: error
      ignore:
        files: ["*_test.rego"]
project:
  roots:
    - policies
