// The adapter's side of gridloom's network protocol, version 1: docs/bridges/network-protocol.md.
// One header; needs C++17 and POSIX sockets.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
//
//     gridloom::Session session(gridloom::Channel::fromEnvironment());
//     gridloom::Setup setup = session.greet("my-simulator", "2.3", {"udp", "losses"});
//     ... build the model ...
//     for (;;) {
//         while (!session.mayRun(nextEventTime())) {
//             gridloom::Grant grant = session.synchronise(nextEventTime(), eventsRun);
//             if (grant.finished) return;
//             ... schedule grant.requests at grant.now ...
//         }
//         runNextEvent();  // which may call session.delivered(), lost() or failed()
//     }

#ifndef GRIDLOOM_ADAPTER_H
#define GRIDLOOM_ADAPTER_H

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <locale>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace gridloom {

using Nanoseconds = std::int64_t;
using NodeIndex = std::uint32_t;
using Id = std::uint64_t;
constexpr Nanoseconds NEVER = INT64_MAX;

// Thrown when the connection fails or a record cannot be read.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// ---- Records ---------------------------------------------------------------------------------

// One line of a frame. Each call takes the next field.
class Record {
public:
    explicit Record(std::string text) : line(std::move(text)) { verb = word(); }

    std::string verb;

    bool hasMore() const { return position < line.size(); }

    std::string_view word() {
        if (!hasMore())
            throw Error("the record `" + line + "` lacks a field");
        size_t begin = position, end = std::min(line.find(' ', begin), line.size());
        position = end + 1;
        return std::string_view(line).substr(begin, end - begin);
    }

    template <class Integer = std::int64_t>
    Integer integer() { return parse<Integer>(word(), 10); }

    NodeIndex node() { return integer<NodeIndex>(); }

    double real() {
        std::istringstream field{std::string(word())};
        field.imbue(std::locale::classic());
        double value;
        if (!(field >> value))
            throw Error("the record `" + line + "` lacks a number");
        return value;
    }

    std::string text() {
        std::string_view field = word();
        std::string plain;
        for (size_t i = 0; field != "%" && i < field.size(); i += field[i] == '%' ? 3 : 1)
            plain += field[i] == '%' ? char(parse<int>(field.substr(i + 1, 2), 16)) : field[i];
        return plain;
    }

private:
    template <class Integer>
    Integer parse(std::string_view field, int base) const {
        Integer value{};
        auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value, base);
        if (error != std::errc() || end != field.data() + field.size())
            throw Error("the record `" + line + "` lacks a whole number");
        return value;
    }

    std::string line;
    size_t position = 0;
};

inline std::vector<Record> splitRecords(std::string_view body) {
    std::vector<Record> records;
    for (size_t begin = 0, end; begin < body.size(); begin = end + 1) {
        end = std::min(body.find('\n', begin), body.size());
        records.emplace_back(std::string(body.substr(begin, end - begin)));
    }
    return records;
}

// Appends a record whose fields are whole numbers and texts.
template <class... Fields>
void writeRecord(std::string& body, const char* verb, const Fields&... fields) {
    [[maybe_unused]] auto write = [&body](const auto& field) {
        body += ' ';
        if constexpr (std::is_integral_v<std::decay_t<decltype(field)>>) {
            body += std::to_string(field);
        } else {
            std::string_view text(field);
            if (text.empty())
                body += '%';
            for (unsigned char byte : text) {
                const char* hex = "0123456789ABCDEF";
                if (byte <= ' ' || byte == '%' || byte == 0x7F)
                    body += {'%', hex[byte >> 4], hex[byte & 15]};
                else
                    body += char(byte);
            }
        }
    };
    body += verb;
    (write(fields), ...);
    body += '\n';
}

// ---- What gridloom sends ---------------------------------------------------------------------

struct Node {
    std::string name;
    std::string kind;  // host, router or switch
    Nanoseconds processing = 0;
    std::optional<std::array<double, 3>> position;
};

struct Link {
    NodeIndex a, b;
    double rateBps;
    Nanoseconds delay, jitter;
    double loss;
    std::uint32_t queue;
    bool priorities;
};

struct Setup {
    std::uint64_t seed = 0;
    Nanoseconds duration = 0;
    Nanoseconds convergence = 0;
    std::map<std::string, std::string> options;
    std::vector<Node> nodes;
    std::vector<Link> links;
    // Records that a bridge inside gridloom adds for its own adapter. Refuse any you do not know.
    std::vector<Record> others;

    explicit Setup(std::string_view body) {
        for (Record& r : splitRecords(body)) {
            if (r.verb == "start") {
                seed = r.integer<std::uint64_t>();
                duration = r.integer();
            } else if (r.verb == "option") {
                std::string key = r.text();
                options[key] = r.text();
            } else if (r.verb == "node") {
                nodes.push_back({r.text(), r.text(), r.integer(), std::nullopt});
                if (r.hasMore())
                    nodes.back().position = {{r.real(), r.real(), r.real()}};
            } else if (r.verb == "convergence") {
                convergence = r.integer();
            } else if (r.verb == "link") {
                links.push_back({r.node(), r.node(), r.real(), r.integer(), r.integer(), r.real(),
                                 r.integer<std::uint32_t>(), r.integer() != 0});
            } else {
                others.push_back(std::move(r));
            }
        }
    }
};

enum class Transport { Udp, Tcp, TcpPerMessage };

struct Message {
    Id id;
    NodeIndex from, to;
    std::uint32_t bytes;
    Transport transport;
    std::uint32_t flow, sender, receiver;
    bool reply;
    int priority;

    // What `tcp` messages that share a connection have in common.
    std::array<std::uint32_t, 3> connection() const {
        return {flow, reply ? receiver : sender, reply ? sender : receiver};
    }

    static Message read(Record& r) {
        auto count = [&r] { return r.integer<std::uint32_t>(); };
        auto transport = [&r] {
            std::string_view name = r.word();
            if (name != "udp" && name != "tcp" && name != "tcp-per-message")
                throw Error("unknown transport " + std::string(name));
            return name == "udp" ? Transport::Udp
                 : name == "tcp" ? Transport::Tcp : Transport::TcpPerMessage;
        };
        return {r.integer<Id>(), r.node(), r.node(), count(), transport(), count(), count(),
                count(), count() != 0, r.integer<int>()};
    }
};

// A change to the infrastructure. Fields that its kind lacks stay zero.
struct Change {
    std::string kind;              // as the feature is called: disconnect, cut, ...
    std::vector<NodeIndex> nodes;  // in the order of the record
    double rateBps = 0, loss = 0, attenuationDb = 0;  // degrade
    Nanoseconds delay = 0;                            // degrade, compromise
    double dbm = 0;                                   // tx-power, jam
    std::array<double, 3> position{};                 // jam
    double dutyCycle = 0;                             // jam
    Nanoseconds period = 0;                           // jam
    double chance = 0;                                // compromise
    std::string handling;                             // compromise: pass, drop or delay
    std::vector<std::uint32_t> flows;                 // compromise: all if empty

    static Change read(Record& r) {
        Change c;
        c.kind = r.word();
        if (c.kind == "degrade") {
            c.nodes = {r.node(), r.node()};
            c.rateBps = r.real(), c.delay = r.integer(), c.loss = r.real();
            c.attenuationDb = r.real();
        } else if (c.kind == "tx-power") {
            c.nodes = {r.node()};
            c.dbm = r.real();
        } else if (c.kind == "jam") {
            c.position = {r.real(), r.real(), r.real()};
            c.dbm = r.real(), c.dutyCycle = r.real(), c.period = r.integer();
        } else if (c.kind == "compromise") {
            c.nodes = {r.node()};
            c.chance = r.real(), c.handling = r.word(), c.delay = r.integer();
            while (r.hasMore())
                c.flows.push_back(r.integer<std::uint32_t>());
        } else {
            while (r.hasMore())
                c.nodes.push_back(r.node());
        }
        return c;
    }
};

struct Request {
    enum Kind { Send, Broadcast, Begin, End, Wipe } kind = Send;
    std::vector<Message> messages;  // Send: one. Broadcast: its copies
    Id effect = 0;                  // Begin, End
    Change change;                  // Begin, and End too
    NodeIndex node = 0;             // Wipe
};

// Requests to carry out in order at `now`; or the end of the run, which got as far as `now`.
struct Grant {
    bool finished = false;
    Nanoseconds now = 0;
    std::vector<Request> requests;
};

// ---- Frames ----------------------------------------------------------------------------------

// Where frames come from and go to.
class Channel {
public:
    virtual ~Channel() = default;
    virtual void write(const std::string& body) = 0;
    // Nothing once gridloom has gone.
    virtual std::optional<std::string> read() = 0;
    // Whether answers may depend on the wall clock.
    virtual bool isLive() const { return false; }

    // Connects to the gridloom that started this program. With GRIDLOOM_RECORD=FILE it also
    // writes the session to that file; with GRIDLOOM_REPLAY=FILE it plays one back, alone.
    static std::unique_ptr<Channel> fromEnvironment();
    // Waits for a gridloom whose scenario gives this `address`.
    static std::unique_ptr<Channel> listen(std::uint16_t port, const char* host = "127.0.0.1");
};

namespace detail {

inline int checked(int result, const std::string& doing) {
    if (result < 0)
        throw Error("cannot " + doing + ": " + std::strerror(errno));
    return result;
}

struct Socket {
    explicit Socket(int descriptor = ::socket(AF_INET, SOCK_STREAM, 0))
        : fd(checked(descriptor, "open a socket")) {}
    Socket(const Socket&) = delete;
    ~Socket() { ::close(fd); }

    void enable(int level, int option) const {
        int on = 1;
        checked(::setsockopt(fd, level, option, &on, sizeof on), "set a socket's option");
    }

    int fd;
};

inline sockaddr_in socketAddress(const std::string& host, std::uint16_t port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(port);
    if (::inet_pton(AF_INET, host.c_str(), &address.sin_addr) != 1)
        throw Error("`" + host + "` is no IPv4 address");
    return address;
}

class TcpChannel : public Channel {
public:
    explicit TcpChannel(int fd) : socket(fd) { socket.enable(IPPROTO_TCP, TCP_NODELAY); }

    bool isLive() const override { return true; }

    void write(const std::string& body) override {
        std::uint32_t length = htonl(std::uint32_t(body.size()));
        std::string frame = std::string(reinterpret_cast<char*>(&length), 4) + body;
        for (size_t sent = 0; sent < frame.size();) {
            auto count = ::send(socket.fd, &frame[sent], frame.size() - sent, MSG_NOSIGNAL);
            if (count < 0 && errno != EINTR)
                return;  // gridloom has gone, as the next read will tell
            sent += count < 0 ? 0 : size_t(count);
        }
    }

    std::optional<std::string> read() override {
        std::uint32_t length;
        if (!fill(4))
            return std::nullopt;
        std::memcpy(&length, received.data(), 4);
        size_t size = ntohl(length);
        if (!fill(4 + size))
            return std::nullopt;
        std::string body = received.substr(4, size);
        received.erase(0, 4 + size);
        return body;
    }

    Socket socket;

private:
    bool fill(size_t size) {
        while (received.size() < size) {
            char block[16384];
            auto count = ::recv(socket.fd, block, sizeof block, 0);
            if (count > 0)
                received.append(block, size_t(count));
            else if (count == 0 || errno != EINTR)
                return false;
        }
        return true;
    }

    std::string received;
};

// A transcript holds the frames of both sides in turn, each followed by an empty line.
class Recording : public Channel {
public:
    Recording(std::unique_ptr<Channel> live, const char* path) : live(std::move(live)), file(path) {
        if (!file)
            throw Error(std::string("cannot write ") + path);
    }

    void write(const std::string& body) override {
        file << body << std::endl;
        live->write(body);
    }

    std::optional<std::string> read() override {
        auto body = live->read();
        if (body)
            file << *body << std::endl;
        return body;
    }

private:
    std::unique_ptr<Channel> live;
    std::ofstream file;
};

class Replay : public Channel {
public:
    explicit Replay(const char* path) : file(path) {
        if (!file)
            throw Error(std::string("cannot read ") + path);
    }

    void write(const std::string& body) override {
        if (read() != body)
            throw Error("the transcript does not have this answer here:\n" + body);
    }

    std::optional<std::string> read() override {
        std::string body;
        for (std::string line; std::getline(file, line) && !line.empty();)
            body.append(line) += '\n';
        return body.empty() ? std::nullopt : std::optional(body);
    }

private:
    std::ifstream file;
};

}  // namespace detail

inline std::unique_ptr<Channel> Channel::fromEnvironment() {
    if (const char* path = std::getenv("GRIDLOOM_REPLAY"))
        return std::make_unique<detail::Replay>(path);
    const char* given = std::getenv("GRIDLOOM_ADDRESS");
    const char* colon = given ? std::strrchr(given, ':') : nullptr;
    if (!colon)
        throw Error("GRIDLOOM_ADDRESS is not set: gridloom has to start this program");
    auto address = detail::socketAddress({given, colon}, std::uint16_t(std::atoi(colon + 1)));
    auto channel = std::make_unique<detail::TcpChannel>(::socket(AF_INET, SOCK_STREAM, 0));
    detail::checked(
        ::connect(channel->socket.fd, reinterpret_cast<sockaddr*>(&address), sizeof address),
        std::string("connect to gridloom at ") + given);
    if (const char* path = std::getenv("GRIDLOOM_RECORD"))
        return std::make_unique<detail::Recording>(std::move(channel), path);
    return channel;
}

inline std::unique_ptr<Channel> Channel::listen(std::uint16_t port, const char* host) {
    auto address = detail::socketAddress(host, port);
    std::string doing = "listen on port " + std::to_string(port);
    detail::Socket server;
    server.enable(SOL_SOCKET, SO_REUSEADDR);
    auto* place = reinterpret_cast<sockaddr*>(&address);
    detail::checked(::bind(server.fd, place, sizeof address), doing);
    detail::checked(::listen(server.fd, 1), doing);
    return std::make_unique<detail::TcpChannel>(::accept(server.fd, nullptr, nullptr));
}

// ---- The session -----------------------------------------------------------------------------

class Session {
public:
    explicit Session(std::unique_ptr<Channel> channel) : channel(std::move(channel)) {}

    // For the feature `checks`. Each tells why not, or returns an empty text.
    std::function<std::string(NodeIndex from, NodeIndex to)> checkRoute;
    std::function<std::string(const Change&)> checkChange;

    Setup greet(const std::string& name, const std::string& version,
                const std::vector<std::string>& features) {
        std::string hello;
        writeRecord(hello, "hello", 1, name, version);
        for (const auto& feature : features)
            hello.insert(hello.size() - 1, " " + feature);
        channel->write(hello);
        auto body = channel->read();
        if (!body)
            throw Error("gridloom closed the connection before the start");
        Setup setup(*body);
        nodeCount = NodeIndex(setup.nodes.size());
        return setup;
    }

    // Whether the next event, due at `next` (or NEVER), may run. Ask before each event.
    bool mayRun(Nanoseconds next) {
        if (next >= horizon)
            return false;
        // A long advance is answered in parts, so that it is not taken for a stall.
        if (next > instant) {
            if (++instants % 64 == 0 && channel->isLive() && Clock::now() > answerBy)
                return false;
            instant = next;
        }
        return true;
    }

    // Reports the outcomes so far and waits for gridloom. Call it when `mayRun` says no.
    Grant synchronise(Nanoseconds next, std::uint64_t events) {
        writeRecord(answer, "reached", next == NEVER ? "never" : std::to_string(next), events);
        for (;;) {
            channel->write(answer);
            answer.clear();
            auto body = channel->read();
            if (!body)
                return {true, std::max<Nanoseconds>(instant, 0), {}};
            std::vector<Record> records = splitRecords(*body);
            Record& first = records.at(0);
            if (first.verb == "advance")
                return readGrant(records);
            if (first.verb == "finish")
                return {true, first.integer(), {}};
            if (first.verb != "check")
                throw Error("unknown record " + first.verb);
            check(first);
        }
    }

    // Leave out a count that the simulator does not know.
    void delivered(Nanoseconds now, Id id, std::optional<unsigned> hops = {},
                   std::optional<unsigned> retransmissions = {}) {
        auto tally = [](auto count) { return count ? std::to_string(*count) : "unknown"; };
        writeRecord(answer, "delivered", now, id, tally(hops), tally(retransmissions));
        stopAfter(now);
    }

    void lost(Nanoseconds now, Id id, std::string_view cause, NodeIndex place) {
        writeRecord(answer, "lost", now, id, cause, place);
    }

    void failed(Nanoseconds now, Id id, std::string_view cause, NodeIndex place) {
        writeRecord(answer, "failed", now, id, cause, place);
        stopAfter(now);
    }

    void touched(Nanoseconds now, Id id, Id effect) {
        writeRecord(answer, "touched", now, id, effect);
        stopAfter(now);
    }

    // Ends the session with a reason that the user sees.
    void error(const std::string& reason) {
        std::string body;
        writeRecord(body, "error", reason);
        channel->write(body);
    }

private:
    using Clock = std::chrono::steady_clock;

    void stopAfter(Nanoseconds now) { horizon = std::min(horizon, now + 1); }

    void check(Record& question) {
        if (question.word() == "routes") {
            NodeIndex to = question.node();
            for (NodeIndex from = 0; checkRoute && from < nodeCount; from++)
                if (std::string why = from == to ? "" : checkRoute(from, to); !why.empty())
                    writeRecord(answer, "no-route", from, why);
        } else if (checkChange) {
            if (std::string why = checkChange(Change::read(question)); !why.empty())
                writeRecord(answer, "refuse", why);
        }
        writeRecord(answer, "checked");
    }

    Grant readGrant(std::vector<Record>& records) {
        Grant grant{false, records[0].integer(), {}};
        horizon = records[0].integer();
        instant = -1, instants = 0;
        answerBy = Clock::now() + std::chrono::milliseconds(200);
        for (size_t i = 1; i < records.size(); i++) {
            Record& r = records[i];
            Request& request = grant.requests.emplace_back();
            if (r.verb == "send") {
                request.messages.push_back(Message::read(r));
            } else if (r.verb == "broadcast") {
                request.kind = Request::Broadcast;
                for (auto count = r.integer(); count > 0; count--)
                    request.messages.push_back(Message::read(records.at(++i)));
            } else if (r.verb == "begin") {
                request.kind = Request::Begin;
                request.effect = r.integer<Id>();
                request.change = changes[request.effect] = Change::read(r);
            } else if (r.verb == "end") {
                request.kind = Request::End;
                request.effect = r.integer<Id>();
                request.change = std::move(changes.at(request.effect));
                changes.erase(request.effect);
            } else if (r.verb == "wipe") {
                request.kind = Request::Wipe;
                request.node = r.node();
            } else {
                throw Error("unknown record " + r.verb);
            }
        }
        return grant;
    }

    std::unique_ptr<Channel> channel;
    std::string answer;
    std::map<Id, Change> changes;
    NodeIndex nodeCount = 0;
    Nanoseconds horizon = 0, instant = -1;
    unsigned instants = 0;
    Clock::time_point answerBy;
};

}  // namespace gridloom

#endif
