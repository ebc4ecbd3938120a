// The changes to the infrastructure that hold, and those that have ended.
//
// SPDX-License-Identifier: GPL-2.0-only

#pragma once

#include "model.h"
#include "routes.h"

namespace model
{

using gridloom::Change;

// Why a packet goes no further, and the node to name.
struct Loss
{
    const char* cause;
    uint32_t place;

    // ns-3 compares what a callback is bound to.
    bool operator!=(const Loss& other) const
    {
        return cause != other.cause || place != other.place;
    }
};

inline bool Names(const Change& change, uint32_t host)
{
    return std::binary_search(change.nodes.begin(), change.nodes.end(), host);
}

// Whether a cut or partition stands between two hosts.
inline bool Separates(const Change& change, uint32_t a, uint32_t b)
{
    return change.kind == "cut"
               ? Names(change, a) && Names(change, b)
               : change.kind == "partition" && Names(change, a) != Names(change, b);
}

inline bool StrandsTerminal(const Change& change, const Medium& cell)
{
    for (const auto& [host, device] : cell.devices)
        if (host == cell.station ? change.kind == "disconnect" && Names(change, host)
                                 : Separates(change, cell.station, host))
            return true;
    return false;
}

// The changes that hold at one moment.
struct Impairments
{
    std::map<uint32_t, std::map<gridloom::Id, Time>> down; // since when, by host and effect
    std::map<gridloom::Id, Change> hops;                   // cuts, partitions and degradations

    std::optional<Loss> Barrier(uint32_t from, uint32_t to) const
    {
        for (auto host : {from, to})
            if (down.count(host))
                return Loss{"node_down", host};
        return Cut(from, to);
    }

    std::optional<Loss> Cut(uint32_t from, uint32_t to) const
    {
        for (const auto& [effect, change] : hops)
            if (Separates(change, from, to))
                return Loss{"link_down", from};
        return std::nullopt;
    }

    // Delays and losses add up, and the lowest rate holds.
    Change Degradation(uint32_t a, uint32_t b) const
    {
        Change sum;
        for (const auto& [effect, change] : hops)
            if (change.kind == "degrade" && Names(change, a) && Names(change, b))
            {
                if (change.rateBps > 0 && (sum.rateBps == 0 || change.rateBps < sum.rateBps))
                    sum.rateBps = change.rateBps;
                sum.delay += change.delay;
                sum.loss += change.loss - sum.loss * change.loss;
            }
        return sum;
    }
};

class Outages
{
  public:
    Impairments present;
    Time convergence;

    // Why a change cannot be made; empty if it can.
    static std::string Check(Change change)
    {
        std::sort(change.nodes.begin(), change.nodes.end());
        auto name = [](uint32_t host) { return "`" + hosts[host].name + "`"; };
        bool joined = false, wired = false;
        for (const Medium& medium : media)
        {
            auto has = [&](uint32_t host) { return medium.devices.count(host) > 0; };
            if (std::all_of(change.nodes.begin(), change.nodes.end(), has))
            {
                joined |= medium.kind != Medium::CELL || Names(change, medium.station);
                wired |= medium.kind == Medium::LINK;
            }
            if (medium.hasRival && StrandsTerminal(change, medium))
                return "on ns-3, terminals that lose " + name(medium.station) +
                       " cannot move to another station; list each under one station alone";
        }
        std::string between = name(change.nodes.front()) + " and " + name(change.nodes.back());
        if (change.kind == "cut" && !joined)
            return "there is no link or radio hop between " + between;
        if (change.kind == "degrade" && (!wired || change.attenuationDb != 0))
            return "on ns-3 only a wired link can be degraded, and not the radio hop between " +
                   between;
        return "";
    }

    void Apply(bool begins, gridloom::Id effect, Change change)
    {
        std::sort(change.nodes.begin(), change.nodes.end());
        uint32_t first = change.nodes.front(), last = change.nodes.back();
        Time now = Simulator::Now();
        if (!begins)
            ended.push_back(
                {change, change.kind == "disconnect" ? present.down[first][effect] : now, now});
        Edit(present, begins, effect, change);
        if (change.kind != "degrade")
        {
            Simulator::Schedule(convergence, &Outages::Converge, this, begins, effect, change);
            return;
        }
        double rate = present.Degradation(first, last).rateBps;
        for (const Medium& wire : media)
            if (wire.kind == Medium::LINK && wire.devices.count(first) && wire.devices.count(last))
                SetRate(wire, rate > 0 ? rate : wire.link.rateBps);
    }

    // What has stopped a packet that arrives now. It was handed to the hop at `queued`, and its
    // sender was done with it at `sent`.
    std::optional<Loss> BarrierSince(Time queued, Time sent, uint32_t from, uint32_t to) const
    {
        if (auto sender = present.down.find(from); sender != present.down.end())
            for (const auto& [effect, since] : sender->second)
                if (since < sent)
                    return Loss{"node_down", from};
        if (present.down.count(to))
            return Loss{"node_down", to};
        for (auto past = ended.rbegin(); past != ended.rend() && past->until > queued; ++past)
        {
            const Change& change = past->change;
            if (change.kind == "disconnect" && change.nodes[0] == from && past->since < sent)
                return Loss{"node_down", from};
            if (Separates(change, from, to))
                return Loss{"link_down", from};
        }
        return present.Cut(from, to);
    }

  private:
    struct Ended
    {
        Change change;
        Time since, until;
    };

    static void Edit(Impairments& state, bool begins, gridloom::Id effect, const Change& change)
    {
        uint32_t host = change.nodes[0];
        if (change.kind != "disconnect")
            begins ? void(state.hops[effect] = change) : void(state.hops.erase(effect));
        else if (begins)
            state.down[host][effect] = Simulator::Now();
        else if (state.down[host].erase(effect); state.down[host].empty())
            state.down.erase(host);
    }

    void Converge(bool begins, gridloom::Id effect, Change change)
    {
        Edit(known, begins, effect, change);
        routes.Converge([this](uint32_t from, uint32_t to) { return !known.Barrier(from, to); });
    }

    Impairments known; // to the routes
    std::vector<Ended> ended;
};

inline Outages outages;

} // namespace model
