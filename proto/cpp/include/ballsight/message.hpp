// The message, in fixed-size types, so that holding or copying one never allocates. docs/message.md has the keys.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ballsight {

template <std::size_t N> using Vector = std::array<double, N>;
template <std::size_t N> using Matrix = std::array<Vector<N>, N>;

template <class Item, std::size_t Capacity> struct List {
  std::array<Item, Capacity> items{};
  std::size_t size = 0;
  const Item* begin() const noexcept { return items.data(); }
  const Item* end() const noexcept { return items.data() + size; }
};

// A longer text is cut short.
struct Text : List<char, 96> {
  std::string_view view() const noexcept { return {items.data(), size}; }
  bool operator==(std::string_view other) const noexcept { return view() == other; }
  bool operator!=(std::string_view other) const noexcept { return view() != other; }
};

struct Knot {
  std::int64_t t_ns = 0;
  Vector<3> position{}, velocity{};
};

struct Landing : Knot {
  std::int64_t t_sigma_ns = 0;
  Matrix<2> covariance{};
};

struct Intercept : Landing {
  std::int64_t bounces_before = 0;
  Vector<3> spin{};
  Matrix<3> velocity_covariance{};
};

struct Apex {
  std::int64_t t_ns = 0;
  Vector<3> position{};
};

struct Ball {
  std::int64_t id = 0, shot_id = 0, t_measured_ns = 0;
  std::optional<std::int64_t> bounces_since_hit;
  Text source;
  std::optional<Vector<2>> pixel;
  std::optional<double> diameter_px, confidence, in_probability, net_clearance_m;
  std::optional<Vector<3>> position, velocity, spin;
  std::optional<Matrix<6>> covariance;
  std::optional<Landing> landing, first_bounce;
  std::optional<Intercept> intercept;
  std::optional<Text> intercept_reason;
  std::optional<bool> is_in, is_serve;
  std::optional<Apex> apex;
  List<Knot, 64> path;

  // By cubic Hermite interpolation; nothing outside the path.
  std::optional<Knot> state_at(std::int64_t t_ns) const noexcept {
    if (path.size < 2 || t_ns < path.items[0].t_ns || t_ns > path.end()[-1].t_ns) return std::nullopt;
    const Knot* after = std::upper_bound(path.begin() + 1, path.end() - 1, t_ns,
                                         [](std::int64_t t, const Knot& knot) { return t < knot.t_ns; });
    const Knot* before = after - 1;
    if (t_ns == after->t_ns) return *after;
    const double span_s = (after->t_ns - before->t_ns) / 1e9, elapsed_s = (t_ns - before->t_ns) / 1e9;
    Knot knot{t_ns, {}, {}};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const double p0 = before->position[axis], v0 = before->velocity[axis], v1 = after->velocity[axis];
      const double mean = (after->position[axis] - p0) / span_s;
      const double square = (3 * mean - 2 * v0 - v1) / span_s, cube = (v0 + v1 - 2 * mean) / (span_s * span_s);
      knot.position[axis] = p0 + elapsed_s * (v0 + elapsed_s * (square + elapsed_s * cube));
      knot.velocity[axis] = v0 + elapsed_s * (2 * square + 3 * elapsed_s * cube);
    }
    return knot;
  }
};

struct Event {
  std::int64_t id = 0, ball_id = 0, t_ns = 0;
  Text kind;
  std::optional<Vector<3>> position;
};

struct Health {
  Text device;
  std::int64_t frames_dropped = 0;
  std::optional<Text> capture_delay;
  List<Text, 8> warnings;
  std::optional<double> landing_error_m, plane_x, hit_height;
  std::optional<bool> takes_poses;
};

struct BallState {
  Text run_id, origin, clock_id, status;
  std::int64_t seq = 0, valid_for_ns = 0;
  std::optional<std::int64_t> frame, t_capture_ns, t_arrival_ns, t_publish_ns, side_port;
  std::optional<Ball> ball;
  List<Ball, 6> others;
  List<Event, 16> events;
  std::optional<Health> health;
};

// Court from base. The covariance is over position, then turns about the court's axes.
struct BasePose {
  std::int64_t t_ns = 0;
  Vector<3> position{};
  Vector<4> quaternion_xyzw{0, 0, 0, 1};
  std::optional<Matrix<6>> covariance{};
  std::optional<double> plane_x{};
};

}  // namespace ballsight
