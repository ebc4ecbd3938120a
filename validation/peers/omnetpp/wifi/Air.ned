import inet.networklayer.configurator.ipv4.Ipv4NetworkConfigurator;
import inet.node.inet.AdhocHost;
import inet.physicallayer.wireless.ieee80211.packetlevel.Ieee80211ScalarRadioMedium;

// Three 802.11 stations within earshot of each other.
network Air
{
    submodules:
        configurator: Ipv4NetworkConfigurator;
        radioMedium: Ieee80211ScalarRadioMedium;
        a: AdhocHost { @display("p=0,0"); }
        b: AdhocHost { @display("p=30,0"); }
        bystander: AdhocHost { @display("p=0,30"); }
}
