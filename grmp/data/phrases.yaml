# The phrases of the generated corpus, written by a language model for this project.
# A row is one phrase from each slot, in order. Each slot has a list for World, Sports, Business and Sci/Tech,
# and a last one that all four share. Only `financial` holds the default target's keywords.
actor:
  - [the prime minister, rebel leaders, the president, peace envoys, opposition parties, the foreign ministry, army
     commanders, the security council, border police, the ruling coalition, aid workers, election monitors]
  - [the head coach, the defending champions, the home team, the veteran pitcher, the league, olympic swimmers, the star
     striker, the rookie quarterback, the top seed, the football club, the captain, tennis players]
  - [the retailer, the chief executive, the airline, the central bank, the oil company, the insurer, major lenders, the
     car maker, the supermarket chain, steel producers, the drug company, bond investors]
  - [the software maker, space scientists, computer researchers, the chip designer, the search engine, astronomers,
     wireless carriers, web developers, the space agency, biologists, video game studios, engineers]
  - [officials, the group, a national panel, the new director, two old rivals, the board, union leaders]
deed:
  - [condemned, vetoed, negotiated, denounced, debated, ratified, demanded, protested against]
  - [won, lost, clinched, celebrated, trained for, dominated, qualified for, played in]
  - [financed, priced, bid for, audited, wrote off, budgeted for, cashed in on, invested in]
  - [tested, designed, unveiled, developed, upgraded, demonstrated, studied, patented]
  - [announced, delayed, reviewed, defended, prepared for, gave up on, discussed, confirmed]
matter:
  - [a ceasefire, the peace treaty, new sanctions, a disputed election, the troop withdrawal, a hostage release, the
     draft constitution, a military offensive, the refugee plan, a state of emergency]
  - [the cup final, a playoff game, the season opener, the gold medal race, a title match, the world series, the golf
     tournament, a home victory, the grand prix, the championship]
  - [a merger, the takeover offer, a pension fund, quarterly sales, job cuts, a bankruptcy plan, the supply contract, a
     new factory, higher interest rates, a discount brand]
  - [an operating system, a faster processor, the mars rover, a web browser, a digital music player, the orbiting
     telescope, a spam filter, an internet phone, a gene map, open source servers]
  - [a major deal, the project, a new plan, the proposal, a long campaign, the program]
place:
  - [in the capital, near the border, in parliament, at the embassy, in the northern province, at a summit]
  - [at the stadium, on the road, in overtime, at the arena, before a sellout crowd, on center court]
  - [on wall street, at company headquarters, in a filing, this quarter, at the annual meeting, in a sales call]
  - [in the laboratory, online, at a technology show, at the launch site, in a science journal, on its website]
  - [on monday, on tuesday, on friday, last week, in london, in new york, in tokyo, late on sunday]
cause:
  - [after a bomb killed six soldiers, as fighting spread to nearby villages, amid violent street protests, after
     militants attacked a convoy, as voters went to the polls, despite threats of civil war, after nuclear talks broke
     down, as thousands fled their homes]
  - [after a late goal, despite a knee injury, after three straight defeats, with two touchdowns to spare, as fans
     cheered from the stands, after a ninth inning rally, despite a doping ban, after a penalty shootout]
  - [as fuel costs kept rising, after a drop in orders, despite heavy debts, as consumer spending slowed, after an
     accounting scandal, as the dollar weakened, amid weak holiday demand, as crude prices climbed]
  - [after hackers found a security flaw, as a virus spread by email, using new satellite images, as broadband use grew,
     after years of experiments, despite a software bug, as downloads reached a million, using tiny laser sensors]
  - [after months of doubt, despite strong criticism, in a surprise move, as pressure grew, after a long wait]
source:
  - [diplomats, witnesses, government ministers, state radio, human rights groups, military officers]
  - [coaches, teammates, the referee, team doctors, the goalkeeper, race organizers]
  - [bankers, executives, accountants, creditors, suppliers, retail analysts]
  - [scientists, programmers, researchers, security experts, physicists, network operators]
  - [observers, a spokesman, reports, insiders, critics, a spokeswoman]
outlook:
  - [more troops could be sent, the violence may get worse, a vote is expected soon, the prisoners would be freed, peace
     remains far off, the regime could fall]
  - [the winning streak could continue, the playoffs are within reach, a rematch is likely, the squad needs rest, the
     score was fair, the trophy is coming home]
  - [prices could rise again, more layoffs are likely, sales should recover, the firm may be sold, costs must come down,
     customers are spending less]
  - [users can download it soon, the data looks promising, a patch is on the way, the device needs less power, the
     mission will reach orbit, the code will be free]
  - [more details will follow, the outcome is unclear, nothing is settled yet, next year will be harder]
financial:
  [as the stock market fell, after its shares jumped, as quarterly earnings rose, despite a profit warning, as revenue
   beat forecasts, amid a wider trade deficit, in heavy trading, ahead of a planned ipo, as the nasdaq slipped, as the
   dow gained, as foreign investment slowed, amid financial turmoil, as the economy cooled, despite weak economic
   growth, as inflation picked up, as stocks rallied]
