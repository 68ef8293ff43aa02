/* Handing out the shares of a loop to threads as they come free. */
#pragma once

namespace host
{

/* Even for one thread, OpenMP allocates a dynamic schedule, which a small product would notice. */
template <typename Visit>
void for_each_share(int threads, int shares, const Visit &visit)
{
    if (threads == 1) {
        for (int share = 0; share < shares; share++)
            visit(share);
        return;
    }
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int share = 0; share < shares; share++)
        visit(share);
}

} // namespace host
