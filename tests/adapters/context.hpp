#pragma once

#include "vesta/detail/handles.hpp"

#include <criterion/criterion.h>
#include <cstdlib>

/* A context on the back end under test. */
inline vesta::detail::Context test_context()
{
    const char *name = std::getenv("VESTA_TEST_BACKEND");
    auto options = vesta::detail::initialized(vesta_context_options_init);
    options.backend = name && std::string(name) == "cuda" ? VESTA_BACKEND_CUDA : VESTA_BACKEND_CPU;
    return vesta::detail::create<vesta::detail::Context>(vesta_context_create, &options);
}

inline void expect_words(const std::string &message, const char *words)
{
    cr_expect(message.find(words) != std::string::npos, "\"%s\" lacks \"%s\"", message.c_str(),
              words);
}
