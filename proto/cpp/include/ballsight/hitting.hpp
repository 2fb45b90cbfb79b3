// What a hitting controller asks of a ball: how long, how sure, where within reach, and whether to play it.
// It gives the answers of Python's ballsight_proto.hitting, and allocates nothing.
#pragma once

#include <cmath>

#include "message.hpp"

namespace ballsight {

inline double time_to_go_s(const Knot& moment, std::int64_t now_ns) noexcept { return (moment.t_ns - now_ns) / 1e9; }

// The standard deviation of a landing or an intercept, in the direction where it is largest.
inline double sigma_m(const Landing& moment) noexcept {
  const double aa = moment.covariance[0][0], bb = moment.covariance[1][1];
  return std::sqrt((aa + bb) / 2 + std::hypot((aa - bb) / 2, moment.covariance[0][1]));
}

struct Reach {
  Knot knot;
  Matrix<3> covariance{};  // of the position at that instant
};

// The first point of the ball's path that lies in this sphere. It needs an intercept, which gives the error.
inline std::optional<Reach> earliest_within(const BallState& state, const Vector<3>& centre_m, double reach_m,
                                            std::int64_t not_before_ns = 0) noexcept {
  constexpr std::int64_t kStepNs = 5'000'000;
  if (!state.ball || !state.ball->intercept || !state.ball->path.size) return std::nullopt;
  const Ball& ball = *state.ball;
  const Intercept& hit = *ball.intercept;
  for (auto t_ns = std::max(not_before_ns, ball.path.items[0].t_ns); t_ns < ball.path.end()[-1].t_ns; t_ns += kStepNs) {
    Reach reach{ball.state_at(t_ns).value_or(Knot{})};
    const Vector<3>&at = reach.knot.position, &speeds = reach.knot.velocity;
    if (std::hypot(at[0] - centre_m[0], at[1] - centre_m[1], at[2] - centre_m[2]) > reach_m) continue;
    const double apart_s = time_to_go_s(reach.knot, hit.t_ns), late_s = hit.t_sigma_ns / 1e9;
    const std::size_t first = state.health && state.health->hit_height ? 0 : 1;
    for (std::size_t a = 0; a < 3; ++a)
      for (std::size_t b = 0; b < 3; ++b) {
        reach.covariance[a][b] = speeds[a] * speeds[b] * late_s * late_s + hit.velocity_covariance[a][b] * apart_s * apart_s;
        if (a >= first && b >= first && a < first + 2 && b < first + 2) reach.covariance[a][b] += hit.covariance[a - first][b - first];
      }
    return reach;
  }
  return std::nullopt;
}

enum class Decision { wait, go, leave };

// For each shot the answer only moves on: from wait to go or leave, and from go to leave.
class ShotDecider {
 public:
  // With no state to act on it is `wait`, and the shot's decision is kept for the next one.
  Decision decide(const BallState* state, std::int64_t now_ns) noexcept {
    if (!state || !state->ball) return Decision::wait;
    if (run_id_ != state->run_id.view() || shot_id_ != state->ball->shot_id)
      run_id_ = state->run_id, shot_id_ = state->ball->shot_id, decision_ = Decision::wait;
    return decision_ = std::max(decision_, judge(*state->ball, now_ns));
  }

 private:
  static Decision judge(const Ball& ball, std::int64_t now_ns) noexcept {
    constexpr double kLeaveBelow = 0.05, kGoAbove = 0.9, kKnownM = 0.25, kDueS = 0.25;
    if (ball.intercept_reason && *ball.intercept_reason == "going_away") return Decision::wait;
    const bool due = ball.intercept && time_to_go_s(*ball.intercept, now_ns) < kDueS;
    const bool known = ball.first_bounce && sigma_m(*ball.first_bounce) < kKnownM;
    if ((due || known) && ball.in_probability.value_or(1) < kLeaveBelow) return Decision::leave;
    return due || (ball.intercept && ball.in_probability.value_or(0) > kGoAbove) ? Decision::go : Decision::wait;
  }

  Text run_id_;
  std::optional<std::int64_t> shot_id_;
  Decision decision_ = Decision::wait;
};

}  // namespace ballsight
