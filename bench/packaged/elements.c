/* Counts the elements, attributes and characters of an XML file, with Expat. */
#include <expat.h>

#include "whole_file.h"

static int elements, attributes, characters;

static void count_element(void *unused, const char *name, const char **pairs)
{
    for (elements++; *pairs; pairs += 2)
        attributes++;
}

static void count_text(void *unused, const char *text, int length)
{
    characters += length;
}

int main(int count, char **arguments)
{
    size_t length;
    const char *document = whole_file(arguments[1], &length);
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetHashSalt(parser, 1);
    XML_SetStartElementHandler(parser, count_element);
    XML_SetCharacterDataHandler(parser, count_text);
    if (XML_Parse(parser, document, length, XML_TRUE) != XML_STATUS_OK)
        return 1;
    printf("%d %d %d\n", elements, attributes, characters);
    return 0;
}
