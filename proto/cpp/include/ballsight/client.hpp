// Receives on a thread of its own, and hands a controller the newest state only while a robot may act on it.
#pragma once

#include <memory>
#include <thread>

#include "clock.hpp"
#include "hitting.hpp"
#include "mailbox.hpp"
#include "sockets.hpp"
#include "wire.hpp"

namespace ballsight {

struct Options {
  std::string endpoint = "tcp://127.0.0.1:5555";
  std::string pose_endpoint;  // needed only to send poses
  std::string key_file;       // this client's, from `ballsight keys`
  bool accept_replay = false, accept_sim = false;
  std::int64_t (*clock)() noexcept = monotonic_ns;  // every instant in and out is on it; two threads call it
};

// Use it from one thread. Only the constructor throws; only it, `send_pose` and `note` allocate; nothing blocks.
class Client {
 public:
  explicit Client(Options options = {})
      : options_(std::move(options)),
        own_clock_id_(options_.clock == monotonic_ns ? clock_id() : "a client's own"),
        connector_(options_.key_file),
        states_(connector_.connect(zmq::socket_type::sub, options_.endpoint)) {
    if (!options_.pose_endpoint.empty()) poses_ = connector_.connect(zmq::socket_type::pub, options_.pose_endpoint, false);
    thread_ = std::thread([this] { receive(); });
  }
  ~Client() {
    stopping_ = true;
    thread_.join();
  }

  // The newest state if a robot may act on it now, else null. It stays as it is until the next `latest`,
  // `state_at` or `newest`.
  const BallState* latest() noexcept { return objection(collect()) ? nullptr : &held_->state; }

  std::optional<Knot> state_at(std::int64_t t_ns) noexcept {
    const BallState* state = latest();
    return state ? state->ball->state_at(t_ns) : std::nullopt;
  }

  // The newest message, whatever its age, origin or status: for monitors, not controllers.
  const BallState* newest() noexcept { return collect().heard == Heard::state ? &held_->state : nullptr; }

  // Why the state that was last collected may not be acted on now; null if it may.
  const char* why_not() const noexcept { return objection(*held_); }

  // A bound on the error of converted instants: 0 on the service's own clock, nothing until synchronised.
  std::optional<std::int64_t> clock_error_ns() noexcept { return times_.collect().error_ns(options_.clock()); }

  // These change where the intercept is. Until `is_obeyed` says that the service has done so, `latest` is null.
  void hit_at_plane(double x_m) noexcept { plane_x_.reset(), want({x_m, std::nullopt}); }
  void hit_at_height(double z_m) noexcept { plane_x_.reset(), want({std::nullopt, z_m}); }
  bool is_obeyed() const noexcept { return wanted_.is_met_by(held_->state); }

  // Adds a line, such as "swung", to the service's recording. False if it could not be sent.
  bool note(std::string_view text) noexcept try {
    if (held_->heard != Heard::state || text.size() > kMaxNoteBytes || monotonic_ns() - held_->t_heard_ns > kSilentNs) return false;
    reconnect(notes_, notes_endpoint_, side_of(held_->state.side_port), false);
    for (zmq::message_t reply; notes_.recv(reply, zmq::recv_flags::dontwait);) {
    }
    buffer_.clear();
    msgpack::packer(buffer_).pack_map(2).pack("ask").pack("note").pack("text").pack(text);
    return notes_.send(zmq::const_buffer(buffer_.data(), buffer_.size()), zmq::send_flags::dontwait).has_value();
  } catch (const std::exception&) {
    return false;
  }

  // False, and nothing is sent, until the service's clock is known, or if its camera is fixed.
  bool send_pose(BasePose pose) noexcept try {
    if (times_.collect().fixed_camera) return false;
    if (pose.plane_x) want({});
    // The plane goes with every pose, since any one may be lost, and the service may restart.
    pose.plane_x = plane_x_ = pose.plane_x ? pose.plane_x : plane_x_;
    const TimeBase& time = times_.collect();
    if (!poses_ || !time.error_ns(options_.clock())) return false;
    pose.t_ns += time.offset.offset_ns;
    buffer_.clear();
    wire::encode(pose, buffer_);
    return poses_.send(zmq::const_buffer(buffer_.data(), buffer_.size()), zmq::send_flags::dontwait).has_value();
  } catch (const std::exception&) {
    return false;
  }

 private:
  static constexpr std::chrono::milliseconds kAskEvery{100};
  static constexpr std::size_t kMaxNoteBytes = 200;
  static constexpr std::int64_t kSilentNs = 200'000'000;  // a running service sends at least ten messages a second
  enum class Heard { nothing, rubbish, state };

  struct Target {
    std::optional<double> plane_x{}, height{};
    bool is_met_by(const BallState& state) const noexcept {
      return !(plane_x || height) || (state.health && state.health->plane_x == plane_x && state.health->hit_height == height);
    }
  };

  void want(Target target) noexcept {
    targets_.draft() = wanted_ = target;
    targets_.post();
  }

  struct TimeBase {
    bool shared = false, measured = false, fixed_camera = false;
    Offset offset;
    std::optional<std::int64_t> error_ns(std::int64_t now_ns) const noexcept {
      if (shared) return 0;
      if (measured && offset.error_ns(now_ns) <= Offset::kMaxErrorNs) return offset.error_ns(now_ns);
      return std::nullopt;
    }
  };

  struct Delivery {
    Heard heard = Heard::nothing;
    std::int64_t t_heard_ns = 0;  // on the monotonic clock
    TimeBase time;
    BallState state;
  };

  const Delivery& collect() noexcept { return *(held_ = &deliveries_->collect()); }

  const char* objection(const Delivery& delivery) const noexcept {
    if (delivery.heard == Heard::rubbish) return "the last message could not be decoded";
    if (delivery.heard == Heard::nothing)
      return connector_.has_key() ? "nothing has come: the service may be stopped, or this key may not be in its "
                                    "allowed folder, or be made for another service"
                                  : "nothing has come: the service may be stopped, or may need a key";
    const BallState& state = delivery.state;
    const std::int64_t now_ns = options_.clock();
    const auto error_ns = delivery.time.error_ns(now_ns);
    if (!error_ns) return "the clocks are not synchronised: the service's side port may be blocked, or the network too slow";
    if (state.origin != "live" && !(state.origin == "replay" && options_.accept_replay) &&
        !(state.origin == "sim" && options_.accept_sim))
      return "the origin is not accepted";
    if (state.status != "tracking" || !state.ball || !state.t_capture_ns) return "the status is not tracking";
    if (!wanted_.is_met_by(state)) return "the service has not taken the hitting plane or height that was asked for";
    const std::int64_t age_ns = now_ns - *state.t_capture_ns;
    // A clock of the caller's own may step back or pause, which must not prolong a state.
    const bool stepped = !delivery.time.shared && (age_ns < -*error_ns || monotonic_ns() - delivery.t_heard_ns > state.valid_for_ns);
    return !stepped && age_ns + *error_ns < state.valid_for_ns ? nullptr : "the state has expired";
  }

  void receive() noexcept {
    for (auto asked = std::chrono::steady_clock::now(); !stopping_;) try {
      if (side_ && std::chrono::steady_clock::now() - asked >= kAskEvery) {
        asked = std::chrono::steady_clock::now();
        msgpack::sbuffer question(64);
        msgpack::packer(question).pack_map(2).pack("ask").pack("clock").pack("echo").pack(options_.clock());
        side_.send(zmq::const_buffer(question.data(), question.size()), zmq::send_flags::dontwait);
      }
      zmq::pollitem_t items[] = {{states_.handle(), 0, ZMQ_POLLIN, 0}, {side_.handle(), 0, ZMQ_POLLIN, 0}};
      zmq::poll(items, side_ ? 2 : 1, kAskEvery);
      zmq::message_t message;
      if (side_ && side_.recv(message, zmq::recv_flags::dontwait)) take_time(options_.clock(), message.to_string_view());
      if (states_.recv(message, zmq::recv_flags::dontwait)) take_state(message.to_string_view());
    } catch (const std::exception&) {  // a signal, or a bad reply; the last state expires by itself
    }
  }

  void take_time(std::int64_t now_ns, std::string_view payload) {
    const auto reply = wire::unpack(payload);
    Offset offset;
    wire::Reader reader;
    reader.get(*reply, "clock_id", offset.clock_id);
    reader.get(*reply, "echo", offset.t_ns);
    reader.get(*reply, "t_ns", offset.offset_ns);
    offset.half_trip_ns = (now_ns - offset.t_ns + 1) / 2;
    offset.offset_ns -= now_ns - offset.half_trip_ns;
    if (offset.half_trip_ns >= 0 && !(best_ && best_->beats(offset))) best_ = offset;
  }

  void take_state(std::string_view payload) {
    Delivery& delivery = deliveries_->draft();
    try {
      const auto message = wire::unpack(payload);
      Text service_clock_id;
      wire::Reader{}.get(*message, "clock_id", service_clock_id);
      TimeBase& time = delivery.time = {};
      time.shared = service_clock_id == own_clock_id_;
      time.measured = !time.shared && best_ && best_->clock_id == service_clock_id.view();
      if (time.measured) time.offset = *best_;
      wire::Reader{-time.offset.offset_ns}.read(*message, delivery.state);
      const BallState& state = delivery.state;
      time.fixed_camera = state.health && !state.health->takes_poses.value_or(true);
      reconnect(side_, side_endpoint_, time.shared ? "" : side_of(state.side_port), true);
      if (const Target& target = targets_.collect(); !target.is_met_by(state)) order(target, side_of(state.side_port));
      delivery.heard = Heard::state;
      delivery.t_heard_ns = monotonic_ns();
      times_.draft() = time;
      times_.post();
    } catch (const std::exception&) {
      delivery.heard = Heard::rubbish;  // it may have reported a fault, so the older state is not to be trusted
    }
    deliveries_->post();
  }

  // With every state that does not meet it, since an order may be lost, and the service may restart.
  void order(const Target& target, const std::string& endpoint) {
    reconnect(orders_, orders_endpoint_, endpoint, true);
    msgpack::sbuffer question(64);
    msgpack::packer(question).pack_map(3).pack("ask").pack("hit_at").pack("plane_x").pack(target.plane_x).pack("height").pack(target.height);
    if (orders_) orders_.send(zmq::const_buffer(question.data(), question.size()), zmq::send_flags::dontwait);
  }

  std::string side_of(std::optional<std::int64_t> port) const {
    const std::string& main = options_.endpoint;
    if (main.rfind("ipc://", 0) == 0) return main + ".side";
    return port ? main.substr(0, main.rfind(':') + 1) + std::to_string(*port) : "";
  }

  void reconnect(zmq::socket_t& socket, std::string& current, const std::string& endpoint, bool newest_only) {
    if (endpoint == current) return;
    socket = endpoint.empty() ? zmq::socket_t() : connector_.connect(zmq::socket_type::dealer, endpoint, newest_only);
    current = endpoint;
  }

  const Options options_;
  const std::string own_clock_id_;
  Connector connector_;
  std::unique_ptr<Mailbox<Delivery>> deliveries_ = std::make_unique<Mailbox<Delivery>>();
  Mailbox<TimeBase> times_;
  Mailbox<Target> targets_;
  // The caller's.
  const Delivery* held_ = &deliveries_->collect();
  zmq::socket_t poses_, notes_;
  std::string notes_endpoint_;
  Target wanted_;
  msgpack::sbuffer buffer_;
  std::optional<double> plane_x_;
  // The receiving thread's.
  zmq::socket_t states_, side_, orders_;
  std::string side_endpoint_, orders_endpoint_;
  std::optional<Offset> best_;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace ballsight
