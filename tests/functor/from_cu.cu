#include "functors.hpp"

functor_kinds kinds_from_cu()
{
    return make_kinds();
}
