<?xml version="1.0"?>
<!-- A called party behind a proxy, who answers only after its 183 has had a PRACK. -->
<scenario name="reliable_ringing">
  <recv request="INVITE">
    <action>
      <ereg regexp="Via:.*Via:[^[:cntrl:]]*" search_in="msg" assign_to="vias"/>
      <ereg regexp=".*" search_in="hdr" header="Record-Route:" check_it="true" assign_to="route"/>
      <ereg regexp=".*" search_in="hdr" header="CSeq:" assign_to="cseq"/>
    </action>
  </recv>
  <send retrans="500"><![CDATA[
    SIP/2.0 183 Session Progress
    [last_Via:]
    [last_From:]
    [last_To:];tag=callee
    [last_Call-ID:]
    [last_CSeq:]
    Record-Route:[$route]
    Contact: <sip:[local_ip]:[local_port]>
    Require: 100rel
    RSeq: 1
    Content-Type: application/sdp
    Content-Length: [len]

    v=0
    o=- 1 1 IN IP4 [local_ip]
    s=-
    c=IN IP4 [media_ip]
    t=0 0
    m=audio [media_port] RTP/AVP 0

  ]]></send>
  <recv request="PRACK">
    <action><ereg regexp="RAck: 1 [0-9]+ INVITE" search_in="msg" check_it="true" assign_to="seen"/></action>
  </recv>
  <send><![CDATA[
    SIP/2.0 200 OK
    [last_Via:]
    [last_From:]
    [last_To:]
    [last_Call-ID:]
    [last_CSeq:]
    Content-Length: [len]

  ]]></send>
  <send retrans="500"><![CDATA[
    SIP/2.0 200 OK
    [$vias]
    [last_From:]
    [last_To:]
    [last_Call-ID:]
    CSeq:[$cseq]
    Record-Route:[$route]
    Contact: <sip:[local_ip]:[local_port]>
    Content-Length: [len]

  ]]></send>
  <recv request="ACK"/>
  <recv request="BYE"/>
  <send><![CDATA[
    SIP/2.0 200 OK
    [last_Via:]
    [last_From:]
    [last_To:]
    [last_Call-ID:]
    [last_CSeq:]
    Content-Length: [len]

  ]]></send>
  <Reference variables="seen"/>
</scenario>
