// Shows the tests and the benchmark what the client sees.
//   probe decode FILE...                      a JSON line for each message
//   probe watch ENDPOINT POSES KEY own|skewed a JSON line of the client's view for each line of input
#include <ballsight/client.hpp>
#include <iostream>
#include <sstream>

namespace {

thread_local long allocations = 0;

// An hour ahead, and gaining 100 parts in a million.
std::int64_t skewed_ns() noexcept {
  const std::int64_t now_ns = ballsight::monotonic_ns();
  return now_ns + 3'600'000'000'000 + now_ns / 10'000;
}

template <class Value> void show(const char* name, const Value& value) {
  msgpack::zone zone;
  std::cout << '"' << name << "\":" << msgpack::object(value, zone) << ',';
}

void show(const ballsight::BallState& state) {
  show("status", state.status.view());
  show("seq", state.seq);
  show("t_capture_ns", state.t_capture_ns);
  show("others", state.others.size);
  if (state.events.size) show("event_t_ns", state.events.end()[-1].t_ns);
  if (!state.ball || !state.ball->landing || !state.ball->intercept) return;
  show("landing", state.ball->landing->position);
  show("landing_t_ns", state.ball->landing->t_ns);
  show("velocity_covariance", state.ball->intercept->velocity_covariance);
  if (auto knot = state.ball->state_at(*state.t_capture_ns + 123'456'789)) show("ahead", knot->position);
}

void time_state_at(ballsight::Client& client, std::int64_t t_ns) {
  constexpr int kCalls = 200'000;
  const long before = allocations;
  const std::int64_t start_ns = ballsight::monotonic_ns();
  double sum = 0;
  for (int call = 0; call < kCalls; ++call) sum += client.state_at(t_ns + 100 * call).value_or(ballsight::Knot{}).position[2];
  const double each_ns = double(ballsight::monotonic_ns() - start_ns) / kCalls;
  show("allocations", allocations - before);
  show("state_at_ns", each_ns);
  show("mean_height", sum / kCalls);
}

}  // namespace

// Counted, to show that the controller's calls allocate nothing.
[[gnu::noinline]] void* operator new(std::size_t bytes) { return ++allocations, std::malloc(bytes); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

int main(int count, char** arguments) {
  std::cout.precision(17);
  if (count > 2 && arguments[1] == std::string("decode")) {
    for (int index = 2; index < count; ++index) {
      std::stringstream payload;
      payload << std::ifstream(arguments[index], std::ios::binary).rdbuf();
      std::cout << '{';
      try {
        ballsight::BallState state;
        ballsight::decode(payload.str(), state);
        show(state);
        std::cout << "\"decoded\":true}\n";
      } catch (const std::exception&) {
        std::cout << "\"decoded\":false}\n";
      }
    }
    return 0;
  }
  if (count != 6) return 2;
  ballsight::Options options{arguments[2], arguments[3], arguments[4]};
  if (arguments[5] == std::string("skewed")) options.clock = skewed_ns;
  ballsight::Client client(options);
  ballsight::ShotDecider decider;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << '{';
    const ballsight::BallState* state = client.latest();
    show("why_not", std::string(state ? "" : client.why_not()));
    if (state) show(*state);
    show("clock_error_ns", client.clock_error_ns());
    if (state && line == "time") time_state_at(client, *state->t_capture_ns);
    if (line == "height") client.hit_at_height(1.25);
    if (line == "note") show("sent", client.note("swung"));
    if (state && line == "hitting") {
      const ballsight::Intercept& hit = *state->ball->intercept;
      const auto reach = ballsight::earliest_within(*state, hit.position, 0.8).value();
      show("reach", reach.knot.position);
      show("reach_covariance", reach.covariance);
      show("sigma_m", ballsight::sigma_m(hit));
      show("decision", int(decider.decide(state, hit.t_ns)));
    }
    if (line == "pose") {
      const std::int64_t t_ns = options.clock();
      show("pose_t_ns", t_ns);
      show("sent", client.send_pose({t_ns, {1, 2, 0}, {0, 0, 0, 1}, std::nullopt, 1.5}));
    }
    std::cout << "\"may_act\":" << (state ? "true}" : "false}") << std::endl;
  }
}
