/* Stands in for libFuzzer: gives a target each file that is named. */
#include <stdio.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
    static uint8_t bytes[1 << 16];
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        require(file != NULL);
        size_t len = fread(bytes, 1, sizeof bytes, file);
        require(feof(file));
        fclose(file);
        LLVMFuzzerTestOneInput(bytes, len);
    }
    printf("%s: %d inputs passed\n", argv[0], argc - 1);
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
