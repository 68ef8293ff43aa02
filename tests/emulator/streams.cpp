/* Streams are queues, and the schedule decides how long work stays in them. */
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "internal.h"

using namespace emulator;

struct CUstream_st : std::enable_shared_from_this<CUstream_st> {
    int device = current_device;
    bool is_legacy = false;
    bool follows_legacy = false; /* Made without cudaStreamNonBlocking. */
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    std::deque<Work> queue;
    size_t started = 0;
};

namespace
{
/* The work that a stream had been given at some moment. */
struct Mark {
    std::shared_ptr<CUstream_st> stream;
    size_t count = 0;
};
} // namespace

struct CUevent_st {
    int device = current_device;
    Mark mark;
};

namespace
{
std::vector<std::shared_ptr<CUstream_st>> created_streams; /* Oldest first. */
std::map<int, std::shared_ptr<CUstream_st>> legacy_streams;
std::set<cudaEvent_t> events;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

/* Its place among the created streams. */
ptrdiff_t age_rank(cudaStream_t stream)
{
    const auto found = std::find_if(created_streams.begin(), created_streams.end(),
                                    [=](const auto &live) { return live.get() == stream; });
    if (found == created_streams.end())
        fault("stream %p was never made, or was destroyed", static_cast<void *>(stream));
    return found - created_streams.begin();
}

CUstream_st &resolve(cudaStream_t stream)
{
    if (stream && stream != cudaStreamLegacy)
        return *created_streams[age_rank(stream)];
    std::shared_ptr<CUstream_st> &legacy = legacy_streams[current_device];
    if (!legacy) {
        legacy = std::make_shared<CUstream_st>();
        legacy->is_legacy = true;
    }
    return *legacy;
}

CUevent_st &resolve(cudaEvent_t event)
{
    if (events.count(event) == 0)
        fault("event %p was never made, or was destroyed", static_cast<void *>(event));
    return *event;
}

Mark end_of(CUstream_st &stream)
{
    return {stream.shared_from_this(), stream.started + stream.queue.size()};
}

/* A wait recurses into another stream. It cannot cycle, because marks only name earlier work. */
void run_to(const Mark &mark)
{
    while (mark.stream && mark.stream->started < mark.count) {
        const Work work = std::move(mark.stream->queue.front());
        mark.stream->queue.pop_front();
        ++mark.stream->started;
        work();
    }
}

void follow(CUstream_st &stream, CUstream_st &other)
{
    if (!other.queue.empty())
        stream.queue.emplace_back([mark = end_of(other)] { run_to(mark); });
}

/* The legacy stream and the blocking streams of its device wait for each other. */
void add_implicit_waits(CUstream_st &stream)
{
    if (stream.is_legacy) {
        for (const auto &other : created_streams)
            if (other->follows_legacy && other->device == stream.device)
                follow(stream, *other);
    } else if (stream.follows_legacy && legacy_streams.count(stream.device) != 0) {
        follow(stream, *legacy_streams[stream.device]);
    }
}

bool runs_at_once(CUstream_st &stream)
{
    const ptrdiff_t rank = stream.is_legacy ? 2 : min(age_rank(&stream), 2);
    const emulator_schedule schedule = emulator_get_schedule();
    return schedule == EMULATOR_EAGER || schedule == EMULATOR_RUSH_FIRST + rank;
}

/* On a card a wait fails because earlier work did, and none of that work runs afterwards. */
template <typename Wait>
cudaError_t waiting_call(Wait wait)
{
    const Lock lock;
    for (const auto &stream : created_streams)
        if (stream->capture != cudaStreamCaptureStatusNone &&
            capture_mode != cudaStreamCaptureModeRelaxed) {
            stream->capture = cudaStreamCaptureStatusInvalidated;
            return remember(cudaErrorStreamCaptureUnsupported);
        }
    ++counters.host_waits;
    wait();
    return remember(admit());
}
} // namespace

namespace emulator
{
int device_of(cudaStream_t stream)
{
    return resolve(stream).device;
}

void enqueue(cudaStream_t stream, Work work)
{
    CUstream_st &target = resolve(stream);
    add_implicit_waits(target);
    target.queue.push_back(std::move(work));
    if (runs_at_once(target))
        run_to(end_of(target));
}

void finish(cudaStream_t stream)
{
    CUstream_st &target = resolve(stream);
    add_implicit_waits(target);
    run_to(end_of(target));
}
} // namespace emulator

cudaError_t cudaDeviceSynchronize(void)
{
    return waiting_call([] {
        for (const auto &stream : created_streams)
            run_to(end_of(*stream));
        for (const auto &entry : legacy_streams)
            run_to(end_of(*entry.second));
    });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    /* On a full card CUDA writes a handle that is not valid, and then fails. */
    static CUstream_st invalid;
    *stream = &invalid;
    return runtime_call([&] {
        *stream = created_streams.emplace_back(std::make_shared<CUstream_st>()).get();
        (*stream)->follows_legacy = (flags & cudaStreamNonBlocking) == 0;
        ++counters.live_streams;
        return cudaSuccess;
    });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    const Lock lock;
    const ptrdiff_t rank = age_rank(stream);
    finish(stream);
    created_streams.erase(created_streams.begin() + rank);
    --counters.live_streams;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return waiting_call([&] { finish(stream); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/)
{
    return runtime_call([&] {
        enqueue(stream, [mark = resolve(event).mark] { run_to(mark); });
        return cudaSuccess;
    });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned /*flags*/)
{
    return runtime_call([&] {
        *event = new CUevent_st;
        events.insert(*event);
        ++counters.live_events;
        return cudaSuccess;
    });
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    const Lock lock;
    CUevent_st *const live = &resolve(event);
    events.erase(live);
    delete live;
    --counters.live_events;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return runtime_call([&] {
        CUstream_st &source = resolve(stream);
        if (resolve(event).device != source.device)
            return cudaErrorInvalidResourceHandle;
        add_implicit_waits(source);
        event->mark = end_of(source);
        return cudaSuccess;
    });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return waiting_call([&] { run_to(resolve(event).mark); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/)
{
    return runtime_call([&] {
        resolve(stream).capture = cudaStreamCaptureStatusActive;
        return cudaSuccess;
    });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    return runtime_call([&] {
        *graph = nullptr;
        const auto status = std::exchange(resolve(stream).capture, cudaStreamCaptureStatusNone);
        return status == cudaStreamCaptureStatusActive ? cudaSuccess
                                                       : cudaErrorStreamCaptureInvalidated;
    });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status)
{
    return runtime_call([&] {
        *status = resolve(stream).capture;
        return cudaSuccess;
    });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *mode)
{
    std::swap(*mode, capture_mode);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t /*graph*/)
{
    return cudaSuccess;
}
