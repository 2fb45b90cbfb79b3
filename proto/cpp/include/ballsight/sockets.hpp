// A client's sockets, with CURVE if it has a key.
#pragma once

#include <fstream>
#include <regex>
#include <stdexcept>
#include <string>
#include <zmq.hpp>

namespace ballsight {

class Connector {
 public:
  explicit Connector(const std::string& key_file) {
    if (key_file.empty()) return;
    std::string text(4096, '\0');
    std::ifstream(key_file).read(text.data(), text.size());
    for (auto [name, key] : {std::pair{"public", &public_}, {"secret", &secret_}, {"service", &service_}}) {
      std::smatch match;
      if (!std::regex_search(text, match, std::regex(name + std::string("-key\\s*=\\s*\"([^\"]{40})\""))))
        throw std::invalid_argument(key_file + " is missing or has no " + name + "-key: give this client's file from ballsight keys");
      *key = match[1];
    }
  }

  bool has_key() const noexcept { return !secret_.empty(); }

  zmq::socket_t connect(zmq::socket_type kind, const std::string& endpoint, bool newest_only = true) {
    namespace option = zmq::sockopt;
    zmq::socket_t socket(context_, kind);
    socket.set(option::linger, 0);
    socket.set(option::ipv6, endpoint.find('[') != std::string::npos);
    socket.set(option::maxmsgsize, std::int64_t{64000});
    socket.set(option::sndhwm, 64);
    socket.set(option::conflate, newest_only);
    // A subscriber never writes, so without these it would not notice that the other computer has rebooted.
    socket.set(option::tcp_keepalive, 1);
    socket.set(option::tcp_keepalive_idle, 1);
    socket.set(option::tcp_keepalive_intvl, 1);
    socket.set(option::tcp_keepalive_cnt, 3);
    if (kind == zmq::socket_type::sub) socket.set(option::subscribe, "");
    if (has_key()) {
      socket.set(option::curve_publickey, public_);
      socket.set(option::curve_secretkey, secret_);
      socket.set(option::curve_serverkey, service_);
    }
    if (zmq_connect(socket.handle(), endpoint.c_str()))
      throw std::invalid_argument("cannot use endpoint '" + endpoint + "': write it like tcp://127.0.0.1:5555");
    return socket;
  }

 private:
  zmq::context_t context_;
  std::string public_, secret_, service_;
};

}  // namespace ballsight
