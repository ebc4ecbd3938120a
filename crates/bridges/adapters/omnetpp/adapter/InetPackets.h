// gridloom's messages in INET's packets, and what INET's signals tell of them.

#ifndef GRIDLOOM_INETPACKETS_H
#define GRIDLOOM_INETPACKETS_H

#include <inet/common/packet/Packet.h>

#include "Passage.h"

namespace gridloom {

// Its bytes carry a region tag, which survives headers, fragmentation and TCP's segmentation.
inet::Packet* makeInetPacket(const std::shared_ptr<Passage>& passage);

// An Endpoint::Finder.
void findInInetPacket(omnetpp::cPacket* packet, const PassageVisitor& visit);

// Listens on the whole network for dropped packets and for TCP's retransmissions. Only the first
// call has an effect.
void watchInetPackets();

}  // namespace gridloom

#endif
