/* Finds a type for a column that tenants share, when their own tables give it different ones. */
#pragma once

/* Returns a type that holds every value of both types exactly, as a constant with no modifier. Returns NULL if
 * they are not of one kind. The types are spelled as by format_type(). */
const char *wider_type(const char *a, const char *b);
