// Between msgpack and the message's types. What does not fit throws; unknown keys are ignored.
#pragma once

#include <cmath>
#include <msgpack.hpp>
#include <stdexcept>

#include "message.hpp"

namespace ballsight {

constexpr std::size_t kMaxMessageBytes = 16000;

namespace wire {

using Object = msgpack::object;

inline msgpack::object_handle unpack(std::string_view payload) {
  constexpr std::size_t kMost = kMaxMessageBytes, kDepth = 32;
  if (payload.size() > kMost) throw std::length_error("the message is too long");
  std::size_t used = 0;
  auto handle = msgpack::unpack(payload.data(), payload.size(), used, nullptr, nullptr,
                                msgpack::unpack_limit(kMost, kMost, kMost, kMost, kMost, kDepth));
  if (used != payload.size()) throw std::length_error("bytes follow the message");
  return handle;
}

inline const Object& find(const Object& map, std::string_view name) {
  static const Object nil;
  if (map.type != msgpack::type::MAP) throw msgpack::type_error();
  for (std::uint32_t index = 0; index < map.via.map.size; ++index) {
    const auto& [key, value] = map.via.map.ptr[index];
    if (key.type == msgpack::type::STR && name == std::string_view(key.via.str.ptr, key.via.str.size)) return value;
  }
  return nil;
}

// Adds `shift_ns` to every instant that it reads.
struct Reader {
  std::int64_t shift_ns = 0;

  template <class Value> void get(const Object& map, std::string_view name, Value& value) const {
    read(find(map, name), value);
  }
  void instant(const Object& map, std::string_view name, std::int64_t& t_ns) const {
    get(map, name, t_ns);
    t_ns += shift_ns;
  }
  void instant(const Object& map, std::string_view name, std::optional<std::int64_t>& t_ns) const {
    get(map, name, t_ns);
    if (t_ns) *t_ns += shift_ns;
  }

  void read(const Object& from, bool& value) const { value = from.as<bool>(); }
  void read(const Object& from, std::int64_t& value) const {
    constexpr std::int64_t kLargest = (std::int64_t{1} << 62) - 1;  // so that no sum of two overflows
    value = from.as<std::int64_t>();
    if (value > kLargest || value < -kLargest) throw msgpack::type_error();
  }
  void read(const Object& from, double& value) const {
    if (!std::isfinite(value = from.as<double>())) throw msgpack::type_error();
  }
  void read(const Object& from, Text& text) const {
    if (from.type != msgpack::type::STR) throw msgpack::type_error();
    text.size = std::min<std::size_t>(from.via.str.size, text.items.size());
    std::copy_n(from.via.str.ptr, text.size, text.items.data());
  }
  template <class Value> void read(const Object& from, std::optional<Value>& value) const {
    if (from.is_nil()) return value.reset();
    read(from, value.emplace());
  }
  template <class Item, std::size_t N> void read(const Object& from, std::array<Item, N>& items) const {
    if (from.type != msgpack::type::ARRAY || from.via.array.size != N) throw msgpack::type_error();
    for (std::size_t index = 0; index < N; ++index) read(from.via.array.ptr[index], items[index]);
  }
  template <class Item, std::size_t N> void read(const Object& from, List<Item, N>& list) const {
    if (!from.is_nil() && from.type != msgpack::type::ARRAY) throw msgpack::type_error();
    list.size = from.is_nil() ? 0 : std::min<std::size_t>(from.via.array.size, N);
    for (std::size_t index = 0; index < list.size; ++index) read(from.via.array.ptr[index], list.items[index]);
  }

  void read(const Object& map, Apex& apex) const {
    instant(map, "t_ns", apex.t_ns);
    get(map, "position", apex.position);
  }
  void read(const Object& map, Knot& knot) const {
    instant(map, "t_ns", knot.t_ns);
    get(map, "position", knot.position);
    get(map, "velocity", knot.velocity);
  }
  void read(const Object& map, Landing& landing) const {
    read(map, static_cast<Knot&>(landing));
    get(map, "t_sigma_ns", landing.t_sigma_ns);
    get(map, "covariance", landing.covariance);
  }
  void read(const Object& map, Intercept& intercept) const {
    read(map, static_cast<Landing&>(intercept));
    get(map, "bounces_before", intercept.bounces_before);
    get(map, "spin", intercept.spin);
    get(map, "velocity_covariance", intercept.velocity_covariance);
  }
  void read(const Object& map, Ball& ball) const {
    get(map, "id", ball.id);
    get(map, "shot_id", ball.shot_id);
    get(map, "bounces_since_hit", ball.bounces_since_hit);
    get(map, "source", ball.source);
    instant(map, "t_measured_ns", ball.t_measured_ns);
    get(map, "pixel", ball.pixel);
    get(map, "diameter_px", ball.diameter_px);
    get(map, "confidence", ball.confidence);
    get(map, "position", ball.position);
    get(map, "velocity", ball.velocity);
    get(map, "spin", ball.spin);
    get(map, "covariance", ball.covariance);
    get(map, "landing", ball.landing);
    get(map, "first_bounce", ball.first_bounce);
    get(map, "intercept", ball.intercept);
    get(map, "intercept_reason", ball.intercept_reason);
    get(map, "is_in", ball.is_in);
    get(map, "is_serve", ball.is_serve);
    get(map, "in_probability", ball.in_probability);
    get(map, "net_clearance_m", ball.net_clearance_m);
    get(map, "apex", ball.apex);
    get(map, "path", ball.path);
  }
  void read(const Object& map, Event& event) const {
    get(map, "id", event.id);
    get(map, "kind", event.kind);
    get(map, "ball_id", event.ball_id);
    instant(map, "t_ns", event.t_ns);
    get(map, "position", event.position);
  }
  void read(const Object& map, Health& health) const {
    get(map, "device", health.device);
    get(map, "frames_dropped", health.frames_dropped);
    get(map, "capture_delay", health.capture_delay);
    get(map, "warnings", health.warnings);
    get(map, "landing_error_m", health.landing_error_m);
    get(map, "plane_x", health.plane_x);
    get(map, "hit_height", health.hit_height);
    get(map, "takes_poses", health.takes_poses);
  }
  void read(const Object& map, BallState& state) const {
    if (find(map, "schema").as<int>() != 1) throw std::invalid_argument("the schema is not 1");
    get(map, "run_id", state.run_id);
    get(map, "seq", state.seq);
    get(map, "origin", state.origin);
    get(map, "clock_id", state.clock_id);
    get(map, "frame", state.frame);
    instant(map, "t_capture_ns", state.t_capture_ns);
    instant(map, "t_arrival_ns", state.t_arrival_ns);
    instant(map, "t_publish_ns", state.t_publish_ns);
    get(map, "valid_for_ns", state.valid_for_ns);
    get(map, "status", state.status);
    get(map, "ball", state.ball);
    get(map, "others", state.others);
    get(map, "events", state.events);
    get(map, "health", state.health);
    get(map, "side_port", state.side_port);
  }
};

inline void encode(const BasePose& pose, msgpack::sbuffer& buffer) {
  msgpack::packer(buffer).pack_map(5).pack("t_ns").pack(pose.t_ns).pack("position").pack(pose.position)
      .pack("quaternion_xyzw").pack(pose.quaternion_xyzw).pack("covariance").pack(pose.covariance)
      .pack("plane_x").pack(pose.plane_x);
}

}  // namespace wire

inline void decode(std::string_view payload, BallState& state) { wire::Reader{}.read(*wire::unpack(payload), state); }

}  // namespace ballsight
