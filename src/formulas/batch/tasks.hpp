/* What a back end calls: one task, by one team, for one system. */
#pragma once

#include "formulas/batch/factor.hpp"
#include "formulas/batch/solve.hpp"

template <typename Team>
PASS_ITEM void run_task(Team team, batch_task task, const batch_job &job, const batch_system &self)
{
    const auto record = [&](batch_outcome *outcomes, batch_outcome outcome) {
        if (team.lane == 0)
            outcomes[self.index] = outcome;
    };
    const batch_storage &storage = job.storage;
    switch (task) {
    case BATCH_FACTOR:
        record(storage.factored, {factor_system(team, job, self), -1});
        break;
    case BATCH_EXAMINE:
        if (storage.factored[self.index].status == VESTA_NOT_POSITIVE_DEFINITE)
            record(storage.factored, examine_system(team, self));
        break;
    case BATCH_SOLVE:
        record(storage.solved, solve_system(team, job, self));
        break;
    case BATCH_MULTIPLY:
        multiply_system(team, job, self);
        break;
    }
}
