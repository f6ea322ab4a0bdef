#define BYTEORDER 1234
#define XML_CONTEXT_BYTES 1024
#define XML_DTD
#define XML_GE 1
#define XML_NS
#define XML_POOR_ENTROPY /* the driver sets the salt */
