// A small engine that profiles itself with GPUPerfAPI 4, one pass in each frame.
//
// The main thread records the shadows, and a recording thread the particles. At the end of a frame
// the main thread asks whether the pass is complete. The recording thread has had a whole frame by
// then, so it is nearly always done. If it is not, the library takes the pass for complete without
// the particles, and their sample is lost. -DFIXED waits for the recording thread first.
//
//   c++ -g -pthread engine.cpp -o engine -lvulkan -ldl
//   gpasim exec -- ./engine
//   gpasim exec --runs 60 -- ./engine

#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "device.h"
#include "gpa.h"

using namespace std::chrono_literals;

enum Sample : uint32_t { SHADOWS, PARTICLES };

// Runs jobs in order, on a thread of its own.
class RecordingThread {
public:
    ~RecordingThread() {
        post({});
        thread_.join();
    }

    std::future<void> record(std::packaged_task<void()> job) {
        auto done = job.get_future();
        post(std::move(job));
        return done;
    }

private:
    void post(std::packaged_task<void()> job) {
        std::lock_guard<std::mutex> lock(mutex_);
        jobs_.push_back(std::move(job));
        posted_.notify_one();
    }

    void run() {
        pthread_setname_np(pthread_self(), "recorder");
        for (;;) {
            std::unique_lock<std::mutex> lock(mutex_);
            posted_.wait(lock, [this] { return !jobs_.empty(); });
            auto job = std::move(jobs_.front());
            jobs_.pop_front();
            lock.unlock();
            if (!job.valid()) return;
            job();
        }
    }

    std::mutex mutex_;
    std::condition_variable posted_;
    std::deque<std::packaged_task<void()>> jobs_;
    std::thread thread_{&RecordingThread::run, this};
};

class Engine {
public:
    Engine() {
        GpaVkContextOpenInfo info = {device_.instance, device_.physical, device_.handle};
        CHECK(gpa_.Initialize(0));
        CHECK(gpa_.OpenContext(&info, 0, &context_));
        CHECK(gpa_.CreateSession(context_, kDiscreteCounters, &session_));
        CHECK(gpa_.EnableCounterByName(session_, "GPUTime"));
        CHECK(gpa_.EnableCounterByName(session_, "CSWavefrontsLaunched"));
    }

    ~Engine() {
        CHECK(vkDeviceWaitIdle(device_.handle));
        CHECK(gpa_.DeleteSession(session_));
        CHECK(gpa_.CloseContext(context_));
        CHECK(gpa_.Destroy());
    }

    void profile() {
        uint32_t passes = 0;
        CHECK(gpa_.BeginSession(session_));
        CHECK(gpa_.GetPassCount(session_, &passes));
        for (uint32_t pass = 0; pass < passes; pass++) frame(pass);
        CHECK(gpa_.EndSession(session_));
        while (gpa_.IsSessionComplete(session_) == kResultNotReady) std::this_thread::sleep_for(1ms);
        print("shadows", SHADOWS);
        print("particles", PARTICLES);
    }

private:
    void frame(uint32_t pass) {
        auto end_of_frame = std::chrono::steady_clock::now() + 16ms;
        auto particles = recorder_.record(
            std::packaged_task<void()>([this, pass] { record_particles(pass); }));
        draw(pass, SHADOWS, shadow_pool_, 256);
        std::this_thread::sleep_until(end_of_frame);
#ifdef FIXED
        particles.wait();
#endif
        while (gpa_.IsPassComplete(session_, pass) == kResultNotReady)
            std::this_thread::sleep_for(1ms);
        particles.get();
    }

    void record_particles(uint32_t pass) {
        std::this_thread::sleep_for(4ms);  // stands for sorting them
        draw(pass, PARTICLES, particle_pool_, 1024);
    }

    void draw(uint32_t pass, Sample sample, VkCommandPool pool, uint32_t groups) {
        VkCommandBuffer commands = device_.begin(pool);
        GpaId list = nullptr;
        CHECK(gpa_.BeginCommandList(session_, pass, commands, kPrimaryList, &list));
        CHECK(gpa_.BeginSample(sample, list));
        vkCmdDispatch(commands, groups, 1, 1);
        CHECK(gpa_.EndSample(list));
        CHECK(gpa_.EndCommandList(list));
        device_.submit(commands);
    }

    void print(const char *name, Sample sample) {
        double values[2];
        CHECK(gpa_.GetSampleResult(session_, sample, sizeof values, values));
        std::printf("%s: %.0f ns, %.0f wavefronts\n", name, values[0], values[1]);
    }

    Device device_;
    VkCommandPool shadow_pool_ = device_.create_pool(), particle_pool_ = device_.create_pool();
    Gpa gpa_;
    GpaId context_ = nullptr, session_ = nullptr;
    RecordingThread recorder_;
};

int main() { Engine().profile(); }
