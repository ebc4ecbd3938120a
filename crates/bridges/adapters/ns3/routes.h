// Static routes: the fewest hops, and among equally good next hops the node declared first.
//
// SPDX-License-Identifier: GPL-2.0-only

#pragma once

#include "hosts.h"

namespace model
{

// Each host's next hop toward each destination, worked out when first asked for.
class Trees
{
  public:
    static constexpr uint32_t NOWHERE = UINT32_MAX;
    using IsOpen = std::function<bool(uint32_t, uint32_t)>;

    explicit Trees(IsOpen isOpen = [](uint32_t, uint32_t) { return true; })
        : isOpen(std::move(isOpen))
    {
    }

    uint32_t Next(uint32_t host, uint32_t destination)
    {
        auto [tree, isNew] = trees.try_emplace(destination);
        if (isNew)
            tree->second = Grow(destination);
        return tree->second[host];
    }

  private:
    std::vector<uint32_t> Grow(uint32_t destination) const
    {
        std::vector<uint32_t> next(hosts.size(), NOWHERE), ring{destination};
        next[destination] = destination;
        while (!ring.empty())
        {
            std::sort(ring.begin(), ring.end());
            for (auto near : std::exchange(ring, {}))
                for (auto [far, medium] : hosts[near].neighbours)
                    if (next[far] == NOWHERE && isOpen(far, near))
                    {
                        next[far] = near;
                        if (hosts[far].forwards)
                            ring.push_back(far);
                    }
        }
        return next;
    }

    IsOpen isOpen;
    std::map<uint32_t, std::vector<uint32_t>> trees;
};

// Keeps ns-3's routing tables, which hold only the routes that have been used.
class Routes
{
  public:
    bool ExistsAsBuilt(uint32_t from, uint32_t to)
    {
        return aodv || asBuilt.Next(from, to) != Trees::NOWHERE;
    }

    bool ExistsNow(uint32_t from, uint32_t to)
    {
        return aodv || Present().Next(from, to) != Trees::NOWHERE;
    }

    // Enters the way there and back. Tells whether the network was built with one.
    bool Open(uint32_t a, uint32_t b)
    {
        if (!aodv && ExistsAsBuilt(a, b))
        {
            Enter(a, b);
            Enter(b, a);
        }
        return ExistsAsBuilt(a, b);
    }

    // From now on routes take only the hops that are open.
    void Converge(Trees::IsOpen isOpen)
    {
        converged.emplace(std::move(isOpen));
        for (auto [way, next] : decltype(entered)(entered))
            Enter(way.first, way.second);
    }

  private:
    Trees& Present() { return converged ? *converged : asBuilt; }

    void Enter(uint32_t host, uint32_t destination)
    {
        while (host != destination)
        {
            // TCP gives up at once if a table has no entry, where it should keep trying. So the
            // entry as built stands in, and whoever changes the network drops what follows it.
            uint32_t next =
                (ExistsNow(host, destination) ? Present() : asBuilt).Next(host, destination);
            auto [entry, isNew] = entered.try_emplace({host, destination}, next);
            if (!isNew && std::exchange(entry->second, next) == next)
                return;
            auto ip = NodeOf(host)->GetObject<Ipv4>();
            auto table = Ipv4StaticRoutingHelper().GetStaticRouting(ip);
            for (uint32_t row = isNew ? 0 : table->GetNRoutes(); row-- > 0;)
                if (auto old = table->GetRoute(row);
                    old.GetDest() == AddressOf(destination) && old.IsGateway())
                    table->RemoveRoute(row);
            size_t medium = hosts[host].neighbours.at(next);
            table->AddHostRouteTo(AddressOf(destination), AddressOf(next),
                                  ip->GetInterfaceForDevice(media[medium].devices.at(host)));
            AddArpEntry(medium, host, next);
            host = next;
        }
    }

    Trees asBuilt;
    std::optional<Trees> converged;
    std::map<std::pair<uint32_t, uint32_t>, uint32_t>
        entered; // the next hop, by host and destination
};

inline Routes routes;

} // namespace model
