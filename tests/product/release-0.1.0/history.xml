<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
  <siteinfo>
    <sitename>Example</sitename>
  </siteinfo>
  <page>
    <title>Canal</title>
    <ns>0</ns>
    <id>1</id>
    <revision>
      <id>11</id>
      <timestamp>2020-01-05T12:00:00Z</timestamp>
      <contributor><username>Editor 1</username><id>1</id></contributor>
      <comment>Start the page</comment>
      <text xml:space="preserve">A '''canal''' is a channel dug for [[boat]]s or to carry water to fields.</text>
    </revision>
    <revision>
      <id>13</id>
      <parentid>11</parentid>
      <timestamp>2020-01-20T12:00:00Z</timestamp>
      <contributor><username>Editor 2</username><id>2</id></contributor>
      <comment>History</comment>
      <text xml:space="preserve">A '''canal''' is a channel dug for [[boat]]s or to carry water to fields.

Early canals followed the contours of the land, so that they needed few [[Lock|locks]].</text>
    </revision>
    <revision>
      <id>14</id>
      <parentid>13</parentid>
      <timestamp>2020-02-02T12:00:00Z</timestamp>
      <contributor><username>Editor 3</username><id>3</id></contributor>
      <text xml:space="preserve">canals are dull</text>
    </revision>
    <revision>
      <id>15</id>
      <parentid>14</parentid>
      <timestamp>2020-02-03T12:00:00Z</timestamp>
      <contributor><username>Editor 1</username><id>1</id></contributor>
      <comment>Revert</comment>
      <text xml:space="preserve">A '''canal''' is a channel dug for [[boat]]s or to carry water to fields.

Early canals followed the contours of the land, so that they needed few [[Lock|locks]].</text>
    </revision>
    <revision>
      <id>17</id>
      <parentid>15</parentid>
      <timestamp>2020-03-10T12:00:00Z</timestamp>
      <contributor><username>Editor 2</username><id>2</id></contributor>
      <comment>Explain locks</comment>
      <text xml:space="preserve">A '''canal''' is a channel dug for [[boat]]s or to carry water to fields.

Early canals followed the contours of the land, so that they needed few [[Lock|locks]].

A lock raises and lowers boats between stretches of water at different levels. Its chamber has a gate at each end, and sluices let the water in or out.</text>
    </revision>
  </page>
  <page>
    <title>Lock</title>
    <ns>0</ns>
    <id>2</id>
    <revision>
      <id>12</id>
      <timestamp>2020-01-12T12:00:00Z</timestamp>
      <contributor><username>Editor 2</username><id>2</id></contributor>
      <comment>Start the page</comment>
      <text xml:space="preserve">'''Locks''' are found on a [[canal]] or a [[river]].

A lock raises and lowers boats between stretches of water at different levels. Its chamber has a gate at each end, and sluices let the water in or out.</text>
    </revision>
    <revision>
      <id>16</id>
      <parentid>12</parentid>
      <timestamp>2020-02-15T12:00:00Z</timestamp>
      <contributor><username>Editor 1</username><id>1</id></contributor>
      <comment>Wording</comment>
      <text xml:space="preserve">'''Locks''' are found on a [[canal]] or a [[River|navigable river]].

A lock raises and lowers boats between stretches of water at different levels. Its chamber has a gate at each end, and sluices let the water in or out.</text>
    </revision>
  </page>
</mediawiki>
