#include "functors.hpp"

functor_kinds kinds_from_cpp()
{
    return make_kinds();
}
