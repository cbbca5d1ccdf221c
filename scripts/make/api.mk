# The compiler does not report a file that the assembler includes.
$(call objects,src/api/openapi.c): src/api/openapi.json
